"""python -m speechlab, the same as the `speechlab` command."""

from speechlab.cli import main

if __name__ == "__main__":
    main()
