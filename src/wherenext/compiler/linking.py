"""Optimises a kernel once, together with all that it calls.

Left alone, Numba optimises every function and turns it into machine code, and does both again in
each of its callers.
"""

from typing import Any

import llvmlite.binding as llvm
from numba.core import cgutils, codegen, config


class _Unoptimised(codegen.JITCodeLibrary):
    def add_ir_module(self, module: Any) -> None:
        self._final_module.link_in(llvm.parse_assembly(cgutils.normalize_ir_text(str(module))))


class CalleeLibrary(_Unoptimised):
    """Holds a function as LLVM's code, for kernels to link. It never runs by itself."""

    def finalize(self) -> None:
        self._finalized = True

    def _get_module_for_linking(self) -> Any:
        return self._final_module

    def get_pointer_to_function(self, name: str) -> int:
        return 0

    @property
    def codegen(self) -> "CalleeLibrary":
        """Numba asks for this only to call `set_env`."""
        return self

    def set_env(self, name: str, environment: Any) -> None:
        pass


class KernelLibrary(_Unoptimised):
    """Links each callee once, however deep it lies, and optimises the whole once."""

    def finalize(self) -> None:
        self._exported = {function.name for function in self.get_defined_functions()}
        found = list(dict.fromkeys(self._linking_libraries))
        for library in found:
            if isinstance(library, CalleeLibrary):
                found += [each for each in {*library._linking_libraries} if each not in found]
        # Of Numba's own libraries, the linker takes only what is already called for.
        self._linking_libraries = sorted(
            found, key=lambda library: (not isinstance(library, CalleeLibrary), library.name)
        )
        super().finalize()

    def _optimize_final_module(self) -> None:
        for function in self.get_defined_functions():
            if function.name.startswith("_ZN") and function.name not in self._exported:
                function.linkage = "linkonce_odr"  # dropped, if every call is inlined
            elif function.name.startswith("_ZN7cpython"):  # it only unpacks Python's arguments
                function.add_function_attribute("noinline")
                function.add_function_attribute("optnone")
        passes, builder = self._codegen._module_pass_manager(opt=min(config.OPT, 2))
        passes.run(self._final_module, builder)
