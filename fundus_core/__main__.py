"""`python -m fundus_core` is the `fundus` command."""

from fundus_core.cli.fundus import main

if __name__ == "__main__":
    main()
