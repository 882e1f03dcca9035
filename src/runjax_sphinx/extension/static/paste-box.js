// The paste box. It repeats phrases.py, scan.py, tracebacks.py and matcher.py of runjax/faults,
// and a test compares their answers for every phrase. A log is only ever put into the page as text.
"use strict";
(() => {
  const LIMIT = 2e6; // characters; more would freeze the page
  const catalogue = JSON.parse(document.getElementById("paste-catalogue").textContent);
  const box = document.getElementById("paste-text");
  const shown = document.getElementById("paste-findings");

  // The expression for a phrase (phrases.py). Sending them ready-made would add 200 kB to the page.

  const GAP = "[\\s\\S]{0,160}?";
  const LAST_MARKS = { "'": "['\"`\u2019]", ".": "\\.", ":": ":", "*": "\\*", ">": ">", ")": "\\)" };

  function wordPattern(word) {
    const letters = [...word.replace("*", "")].join(catalogue.wrap);
    return word.endsWith("*") ? `${letters}(?:${catalogue.wrap}[a-z]){0,40}?` : letters;
  }

  function separatorPattern(separator) {
    if (separator === " ") return `${catalogue.space}{1,80}`;
    const marks = separator.match(/[0-9][0-9.]*|:/g);
    if (!marks) return "[^a-z]{1,80}";
    const required = marks.map((mark) => (mark === ":" ? "[^a-z:]{0,80}:" : "[^a-z0-9]{0,80}[0-9]"));
    return `${required.join("")}[^a-z]{0,80}`;
  }

  function partPattern(part) {
    const [before, ...pieces] = part.split(/([a-z]+\*?)/);
    const after = pieces.pop();
    const start = before.endsWith("*") ? "" : "(?<![a-z])";
    // Words and separators take turns.
    const middle = pieces.map((piece, index) => (index % 2 ? separatorPattern(piece) : wordPattern(piece)));
    const pattern = `${start}${middle.join("")}(?![a-z])`;
    const mark = LAST_MARKS[after.slice(-1)];
    if (mark) return `${pattern}[\\s0-9:(│]{0,80}${mark}`;
    return /^ [0-9.]+$/.test(after) ? `${pattern}[\\s│|]{1,80}[0-9]` : pattern;
  }

  function compile(message) {
    const phrase = message.toLowerCase();
    if (phrase.startsWith("^") && phrase.endsWith("$")) {
      const escaped = phrase.slice(1, -1).replace(/\W/g, "\\$&");
      return new RegExp(`[\\r\\n] {0,8}${escaped}(?= {0,80}[\\r\\n])`);
    }
    return new RegExp(phrase.split(" ... ").map(partPattern).join(GAP));
  }

  const lettersOf = (text) => text.replace(/[^A-Za-z]+/g, "").toLowerCase();

  // A text must hold these runs of letters to match. That is much faster to test.
  const needles = new Map();
  for (const message of catalogue.signs.flatMap((sign) => sign.messages)) {
    needles.set(message, message.split(/ \.\.\. |\*/).map(lettersOf));
  }

  // Finding the signs (scan.py)

  function clean(log) {
    return `\n${log}\n`
      .replaceAll("\0", "")
      .replace(new RegExp(`[${catalogue.noBreakSpaces}]`, "g"), " ")
      .replace(new RegExp(catalogue.codes, "g"), "")
      .replace(new RegExp(catalogue.prefix, "g"), "\n");
  }

  function findSigns(text) {
    const letters = lettersOf(text);
    const lower = text.replaceAll("\u0130", "I").toLowerCase();
    return catalogue.signs.flatMap((sign) => {
      const matches = sign.messages
        .filter((message) => needles.get(message).every((needle) => letters.includes(needle)))
        .map((message) => compile(message).exec(lower))
        .filter(Boolean);
      if (!matches.length) return [];
      const first = matches.sort((a, b) => a.index - b.index)[0];
      const [start, end] = [first.index + 1, first.index + first[0].length];
      const before = text.slice(0, start).split("\n");
      const after = text.slice(end, end + catalogue.context).split("\n")[0];
      const evidence = before.at(-1).slice(-catalogue.context) + text.slice(start, end) + after;
      return [{ sign, line: before.length - 1, evidence: evidence.trim() }];
    });
  }

  // Finding the traceback (tracebacks.py)

  const patterns = Object.fromEntries(
    Object.entries(catalogue.patterns).map(([name, source]) => [name, new RegExp(source)]),
  );

  function placeOf(line) {
    const frame = patterns.frame.exec(line);
    if (frame) return [frame[1], frame[2]];
    const cell = patterns.notebook_frame.exec(line);
    return cell && [cell[1] || cell[2], cell[3]];
  }

  function concernsTheProgram({ exception, ignored, uncaught, place, hasFrames }) {
    if (!exception || ignored || patterns.interrupt.test(exception)) return false;
    return uncaught || Boolean(place) || !hasFrames;
  }

  function findTraceback(text) {
    let best = null;
    let current = null;
    let ignoredAt = -catalogue.patience;
    let messageOpen = false;

    function finish() {
      if (current && concernsTheProgram(current)) {
        if (!best || (current.uncaught && !best.uncaught)) best = current;
      }
      current = null;
    }

    function readFrame(line, number, place) {
      if (current?.exception) finish();
      current ??= { message: [], causes: [], assertion: "", ignored: number <= ignoredAt + 1 };
      current.lastLine = number;
      if (patterns.uncaught.test(line)) current.uncaught = true;
      if (place) {
        current.hasFrames = true;
        if (!patterns.library.test(place[0])) current.place = `${place[0]}, line ${place[1]}`;
      }
    }

    function readLine(line, number) {
      if (current && number > current.lastLine + catalogue.patience) finish();
      if (patterns.ignored.test(line)) ignoredAt = number;
      const place = placeOf(line);
      if (place || patterns.header.test(line)) return readFrame(line, number, place);
      if (!current) return;
      if (!current.exception) {
        const found = patterns.exception.exec(line);
        if (!found && patterns.assertion.test(line)) current.assertion = line;
        if (!found) return;
        Object.assign(current, { exception: (found[1] || found[2]).trim(), lastLine: number });
        messageOpen = true;
      } else if (patterns.chained.test(line)) {
        const causes = [...current.causes.slice(-catalogue.messageLines), current.exception];
        Object.assign(current, { causes, exception: "", message: [], lastLine: number });
      } else if (patterns.from_slurm.test(line)) {
        messageOpen = false;
      } else if (messageOpen && current.message.length < catalogue.messageLines) {
        current.message.push(line);
      }
    }

    text.split("\n").forEach((line, number) => readLine(line.slice(0, catalogue.longest), number));
    finish();
    return best;
  }

  // Ranking (matcher.py)

  const isError = (sign) => sign.severity === "error";
  const isCause = (sign) => !sign.ambiguous && !sign.consequence;

  function knownSigns({ causes, assertion, exception, message }) {
    const namedIn = [...causes, assertion, exception];
    return findSigns(clean([...namedIn, ...message].join("\n")))
      .filter(({ sign, line }) => line <= namedIn.length || isCause(sign))
      .map((hit) => hit.sign)
      .filter((sign) => isError(sign) && !sign.only_with.length);
  }

  function withTraceback(hits, text) {
    const traceback = findTraceback(text);
    if (!traceback) return hits;
    const place = traceback.place ? `\nYour code: ${traceback.place}` : "";
    const known = knownSigns(traceback);
    if (known.length) {
      return hits.map((hit) =>
        known.includes(hit.sign) ? { ...hit, evidence: hit.evidence + place } : hit,
      );
    }
    const lines = text.trimEnd().split("\n").length - 1;
    const programWentOn =
      !traceback.uncaught &&
      lines > traceback.lastLine + catalogue.messageLines &&
      !hits.some((hit) => isError(hit.sign) && hit.line > traceback.lastLine);
    const sign = {
      kinds: [catalogue.exception],
      severity: programWentOn ? "warning" : "error",
      consequence: patterns.from_runtime.test(traceback.exception),
      ambiguous: false,
      unless: [],
      only_with: [],
    };
    const evidence = traceback.exception.slice(0, 2 * catalogue.context) + place;
    return [...hits, { sign, line: traceback.lastLine, evidence }];
  }

  function order(a, b) {
    const severity = ({ sign }) => catalogue.severities.indexOf(sign.severity);
    const vague = ({ sign }) => sign.consequence && sign.kinds.includes(catalogue.exception);
    return (
      severity(a) - severity(b) ||
      vague(a) - vague(b) ||
      a.sign.consequence - b.sign.consequence ||
      a.sign.ambiguous - b.sign.ambiguous ||
      a.line - b.line
    );
  }

  function rank(everything) {
    const specific = everything.filter(({ sign }) => isError(sign) && !sign.general);
    const hits = everything.filter(
      ({ sign, line }) => !(sign.general && specific.some((hit) => hit.line === line)),
    );
    const plain = hits.map((hit) => hit.sign).filter((sign) => !sign.only_with.length);
    const named = plain.filter((sign) => !sign.ambiguous && sign.severity !== "harmless");
    const errors = plain.filter(isError);
    const certain = errors.filter((sign) => !sign.ambiguous);
    const causes = errors.filter(isCause);
    const among = (signs, kinds) => signs.some((sign) => kinds.includes(sign.kinds[0]));

    const kept = [];
    for (const hit of hits) {
      const { sign } = hit;
      if (among(named, sign.unless)) continue;
      if (sign.only_with.length && !among(errors, sign.only_with)) continue;
      if (sign.ambiguous && (causes.length || among(certain, sign.kinds))) continue;
      const survived = among(causes, [catalogue.exception]) && sign.consequence && isError(sign);
      kept.push(survived ? { ...hit, sign: { ...sign, severity: "warning" } } : hit);
    }
    return kept.sort(order);
  }

  function finding({ sign, line, evidence }, kind) {
    const fault = catalogue.faults[kind];
    let summary = sign.note || `${fault.title}.`;
    let fix = fault.fix;
    if (sign.ambiguous) {
      summary = `One possible cause: ${summary}`;
      fix = `Check: ${fault.confirm}\nIf so: ${fix}`;
    }
    return { kind, severity: sign.severity, summary, evidence, fix, page: fault.page, line };
  }

  function explain(log) {
    const text = clean(log);
    const findings = new Map();
    for (const hit of rank(withTraceback(findSigns(text), text))) {
      for (const kind of hit.sign.kinds) {
        const found = finding(hit, kind);
        const key = catalogue.faults[kind].severity === "harmless" ? found.summary : kind;
        if (!findings.has(key)) findings.set(key, found);
      }
    }
    return [...findings.values()];
  }

  // Showing the findings

  function element(tag, properties, ...children) {
    const node = Object.assign(document.createElement(tag), properties);
    node.append(...children);
    return node;
  }

  // The catalogue's Markdown, as far as summaries and fixes use it.
  function prose(text) {
    return text.split(/(`[^`]*`|\*[^*`]+\*|\[[^\]`]*\]\([^)]*\))/).map((part, index) => {
      if (index % 2 === 0) return part;
      if (part[0] === "[") return part.slice(1, part.indexOf("]"));
      return element(part[0] === "`" ? "code" : "em", {}, part.slice(1, -1));
    });
  }

  function card({ kind, severity, summary, line, evidence, fix, page }) {
    const node = element(
      "div",
      { className: `paste-finding paste-${severity}` },
      element("p", {}, element("strong", {}, `${severity}: `), ...prose(summary)),
      element("p", { className: "paste-evidence" }, `Line ${line}: `, element("samp", {}, evidence)),
      ...fix.split("\n").map((paragraph) => element("p", {}, ...prose(paragraph))),
      element("p", {}, element("a", { href: `../${page}` }, "Read the whole entry")),
    );
    Object.assign(node.dataset, { kind, severity, line });
    return node;
  }

  function answer(log) {
    if (!log.trim()) return [];
    if (log.length > LIMIT) {
      const advice = "This is over 2 million characters. Paste less, or use `runjax explain`.";
      return [element("p", {}, ...prose(advice))];
    }
    const findings = explain(log);
    if (findings.some((finding) => finding.severity === "error")) return findings.map(card);
    const unknown = findings.length
      ? "None of these findings is certain to cause a failure. If your program failed, this guide does not know why."
      : "This guide does not know that error. Paste more of the log, or answer the questions below.";
    return [...findings.map(card), element("p", {}, unknown)];
  }

  // A browser that restores the form after Back does so after this script has run.
  const update = () => shown.replaceChildren(...answer(box.value));
  box.addEventListener("input", update);
  window.addEventListener("pageshow", () => setTimeout(update));
})();
