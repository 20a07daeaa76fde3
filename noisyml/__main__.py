"""``python -m noisyml``, which is also how ``torchrun`` starts a command."""

from noisyml.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
