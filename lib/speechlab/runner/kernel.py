"""The process that executes a notebook's cells: a kernel of the current interpreter."""

import os
import subprocess
import sys
import tempfile
import threading
import weakref
from typing import Any

from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager

# A Unix socket's path has at most 103 bytes on macOS, and we append about 30 to the directory's.
_MAX_SOCKET_PARENT_LENGTH = 70

shutdown_requested = threading.Event()
_kernel_processes: weakref.WeakSet[subprocess.Popen] = weakref.WeakSet()
_start_lock = threading.Lock()


def kill_kernels() -> None:
    """Kill the kernels of every thread, and prevent others from starting."""
    with _start_lock:
        shutdown_requested.set()
        for process in _kernel_processes:
            process.kill()


def make_kernel_spec(environment: dict[str, str]) -> KernelSpec:
    """Return the specification of an IPython kernel that runs in this interpreter."""
    command = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    options = ["--IPKernelApp.capture_fd_output=False", "--HistoryManager.enabled=False"]
    return KernelSpec(argv=command + options, language="python", env=environment)


def make_socket_directory() -> tempfile.TemporaryDirectory:
    """Create a private directory whose path is short enough for a Unix socket."""
    parent = tempfile.gettempdir()
    if len(os.fsencode(parent)) > _MAX_SOCKET_PARENT_LENGTH:
        parent = "/tmp"
    return tempfile.TemporaryDirectory(dir=parent)


def make_kernel_manager_class(environment: dict[str, str]) -> type[AsyncKernelManager]:
    """Return a kernel manager class for papermill, whose kernel gets `environment`."""

    class PrivateKernelManager(AsyncKernelManager):
        """Ignore the registered kernels, which may belong to other Python environments."""

        @property
        def kernel_spec(self) -> KernelSpec:
            return make_kernel_spec(environment)

        async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
            if os.name == "posix":  # Other users of the machine could connect to a TCP port.
                self._socket_directory = make_socket_directory()
                self.transport = "ipc"
                self.ip = os.path.join(self._socket_directory.name, "kernel")
            with _start_lock:
                if shutdown_requested.is_set():
                    raise KeyboardInterrupt
                # The kernel writes progress to its stdout, and only native logs to its stderr.
                await super().start_kernel(
                    **options, stdout=sys.__stderr__, stderr=subprocess.DEVNULL
                )
                _kernel_processes.add(self.provisioner.process)  # type: ignore[union-attr]

    return PrivateKernelManager
