"""One target under atheris. An exception is noted and the search goes on; a sanitiser's report ends it."""

import signal
import sys
import traceback
from importlib import import_module
from pathlib import Path

import atheris

from .targets import load

# They import the rest.
COMPILED = ["seshat.filters.framing.fast_path", "seshat.filters.index.compiled.matcher"]
CPU_TIMEOUT = 20  # seconds of processor time for one input, so that a busy machine makes no findings


def give_up(*_):
    raise TimeoutError(f"one input took {CPU_TIMEOUT} s")


def noting(check, findings):
    """Keeps the shortest input for each kind of exception and the place that raised it."""

    def try_one(data):
        signal.setitimer(signal.ITIMER_PROF, CPU_TIMEOUT)
        try:
            check(data)
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            path = findings / f"{type(error).__name__}-{Path(place.filename).stem}-{place.lineno}"
            if not path.exists():
                traceback.print_exc()
            if not path.exists() or len(data) < path.stat().st_size:
                path.write_bytes(data)

    return try_one


def main(name, folder, *flags):
    for module in COMPILED:  # one that failed to build would give way to its plain twin in silence
        import_module(module)
    target = load(name)
    if folder == "--replay":
        target.check(Path(flags[0]).read_bytes())
        return
    corpus, words, findings = (Path(folder, part) for part in ("corpus", "words", "findings"))
    corpus.mkdir(exist_ok=True)
    for number, seed in enumerate(target.SEEDS):
        (corpus / f"seed-{number}").write_bytes(seed)
    words.write_text(
        "".join('"' + "".join(f"\\x{byte:02x}" for byte in word) + '"\n' for word in target.WORDS)
    )
    arguments = [name, str(corpus), f"-dict={words}", f"-artifact_prefix={findings}/", *flags]
    signal.signal(signal.SIGPROF, give_up)
    atheris.Setup(arguments, noting(target.check, findings))
    atheris.Fuzz()


if __name__ == "__main__":
    with atheris.instrument_imports(include=["seshat"]):  # to the end, as much is imported on first use
        main(*sys.argv[1:])
