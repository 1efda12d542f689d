"""Check that every pinned package has a wheel on each supported platform. Requires uv."""

import itertools
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
LINUX_PLATFORM = "x86_64-manylinux_2_28"
PLATFORMS = (LINUX_PLATFORM, "x86_64-pc-windows-msvc", "aarch64-apple-darwin")
PYTHON_VERSIONS = ("3.11", "3.12", "3.13")
MIN_MACOS_VERSION = "14.0"


def has_all_wheels(platform: str, python_version: str) -> bool:
    """Return whether the pins resolve to wheels alone. uv prints the name of a missing one."""
    command = ["uv", "pip", "compile", "--quiet", "--no-deps", "--only-binary", ":all:"]
    command += ["--python-platform", platform, "--python-version", python_version]
    command.append("requirements.txt")
    if platform == LINUX_PLATFORM:
        command.append("requirements-gpu.txt")
    process = subprocess.run(
        command,
        cwd=ROOT,
        env=os.environ | {"MACOSX_DEPLOYMENT_TARGET": MIN_MACOS_VERSION},
        stdout=subprocess.DEVNULL,
        check=False,
    )
    return process.returncode == 0


def main() -> int:
    """Print the result for each platform and Python version, and return the exit status."""
    exit_status = 0
    for platform, python_version in itertools.product(PLATFORMS, PYTHON_VERSIONS):
        if has_all_wheels(platform, python_version):
            print(f"{platform}, Python {python_version}: complete")
        else:
            print(f"{platform}, Python {python_version}: a wheel is missing")
            exit_status = 1
    return exit_status


if __name__ == "__main__":
    sys.exit(main())
