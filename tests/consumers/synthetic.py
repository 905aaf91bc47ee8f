"""Made-up captures, for sizes and shapes that a short recording does not have."""

from harness import BUILD, Capture, run


def synthetic_capture(folder, mode, samples, stacks, frames=0):
    path = folder / f"{mode}.data"
    with path.open("wb") as out:
        run([BUILD / "tests" / "consumers" / "synthetic_capture", mode, samples, stacks, frames], stdout=out)
    return Capture(path)
