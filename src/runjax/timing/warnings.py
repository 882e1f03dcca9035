"""Every warning that a timing can carry: what was seen, why it matters, and what to do."""

from runjax.timing.results import TimingWarning

_MESSAGES = {
    "recompiled": (
        "JAX compiled again in {count:,} of {calls:,} later calls. Call jax.jit once, outside "
        "the timed function, and keep shapes and static arguments the same."
    ),
    "second-step": (
        "JAX compiled again at the second step, because the step returns a state unlike the one "
        "that it was given{change}. Create the state with the dtypes, shapes and sharding that "
        "the step returns."
    ),
    "host-input": (
        "An input is a NumPy array, so every call includes transferring it to the device. "
        "Move it there once with jax.device_put."
    ),
    "constant": (
        "The jitted function closes over a large array, so XLA may have done part of the work "
        "while compiling. Pass the array as an argument."
    ),
    "opaque-result": (
        "The result holds an object of type {type}, which is not a pytree, so the timer cannot "
        "be sure that it waited for all the work. Return the arrays, or register the type as a "
        "pytree."
    ),
    "no-result": (
        "The function returns nothing to wait for, so its work may continue after the timer "
        "stops. Return the arrays that it computes."
    ),
    "dtype": (
        "The result{where} is {dtype} where the baseline's is {baseline}, so the work is not the "
        "same. Give both the same dtype, unless that is what you are comparing."
    ),
    "mismatch": (
        "The result differs from the baseline's{where}. Check that both compute the same thing."
    ),
    "noisy": (
        "The median is uncertain by more than 5%. Stop other work on the machine, or give a "
        "larger budget."
    ),
    "drift": (
        "The time changed by more than 10% during the run, so another run may fall outside the "
        "interval. Stop other work on the machine, and check that every call does the same work."
    ),
}
_KINDS = {"second-step": "recompiled", "no-result": "opaque-result", "dtype": "mismatch"}


def warning(name: str, **details: object) -> TimingWarning:
    return TimingWarning(_KINDS.get(name, name), _MESSAGES[name].format(**details))
