"""The environment variables with which the runner and the tests configure a notebook's kernel."""

# The directory that the notebook fills. `speechlab run` then moves it into place.
STAGING_VARIABLE = "SPEECHLAB_STAGING"
# The name of the profile whose values `speechlab run` has injected.
PROFILE_VARIABLE = "SPEECHLAB_PROFILE"
# The number of threads of each numerical library. The default is 1.
THREADS_VARIABLE = "SPEECHLAB_THREADS"
# If set, a worked example that differs from the library is an error.
STRICT_VARIABLE = "SPEECHLAB_STRICT"

NUMBA_THREADS_VARIABLE = "NUMBA_NUM_THREADS"
_LIBRARY_THREADS_VARIABLES = (
    "MKL_NUM_THREADS",
    NUMBA_THREADS_VARIABLE,
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "TF_NUM_INTEROP_THREADS",
    "TF_NUM_INTRAOP_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


def make_thread_environment(thread_count: int) -> dict[str, str]:
    """Return the variables that limit every numerical library to `thread_count` threads."""
    return dict.fromkeys((THREADS_VARIABLE, *_LIBRARY_THREADS_VARIABLES), str(thread_count))
