"""A numba pipeline for functions that only other compiled code calls.

numba optimises each function's module and generates its machine code, and then does both again in
every caller. This leaves both to the kernel, apart from three cheap passes that shrink the IR.
"""

from types import SimpleNamespace
from typing import Any

from llvmlite.binding import create_new_module_pass_manager
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _UnoptimizedLibrary(JITCodeLibrary):
    """LLVM IR for linking into a caller. It has no machine code."""

    @property
    def codegen(self) -> Any:
        return SimpleNamespace(set_env=lambda *_: None)

    def get_pointer_to_function(self, name: str) -> int:
        return 0

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout
        passes = create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.add_instruction_combine_pass()
        passes.run(module, self._codegen._pass_builder())

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class LinkOnlyCompiler(Compiler):
    def define_pipelines(self) -> Any:
        name = self.state.func_id.func_qualname
        self.state.library = _UnoptimizedLibrary(self.state.targetctx.codegen(), name)
        return super().define_pipelines()
