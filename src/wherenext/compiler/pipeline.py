"""The passes that take one function from Python to LLVM's code."""

import gc
from typing import Any, ClassVar

import numpy as np
from numba.core import cgutils, compiler, ir, ir_utils, types
from numba.core import typed_passes as typed
from numba.core import untyped_passes as untyped
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.typing.npydecl import parse_dtype, parse_shape
from numba.extending import intrinsic
from numba.np import arrayobj

from wherenext.compiler.linking import CalleeLibrary, KernelLibrary
from wherenext.compiler.lowering import Lowering

#: These serve closures, comprehensions, `with`, whole-array arithmetic and inlining by Numba.
_NEEDLESS_PASSES = {
    untyped.WithLifting,
    untyped.InlineClosureLikes,
    untyped.MakeFunctionToJitFunction,
    untyped.InlineInlinables,
    typed.InlineOverloads,
    typed.NopythonRewrites,
}


class Compiler(compiler.CompilerBase):
    """Compiles one function. Only a kernel is optimised, together with all that it calls."""

    def define_pipelines(self) -> list[Any]:
        state = self.state
        library = CalleeLibrary if state.flags.no_cpython_wrapper else KernelLibrary
        state.library = library(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        state.typingctx = _Remembering(state.typingctx)
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(state)
        pipeline.passes = [
            (Lowering if step is typed.NativeLowering else step, description)
            for step, description in pipeline.passes
            if step not in _NEEDLESS_PASSES
        ]
        pipeline.add_pass_after(_QuickZeros, untyped.IRProcessing)
        pipeline.finalize()
        return [pipeline]

    def compile_extra(self, function: Any) -> Any:
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if was_collecting:
                gc.enable()


class _Remembering:
    """Types each operation that gives a number once, and not in every round of every function."""

    _signatures: ClassVar[dict[Any, Any]] = {}

    def __init__(self, context: Any) -> None:
        self._context = context

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def resolve_function_type(self, function: Any, arguments: Any, keywords: Any) -> Any:
        key = (function, *arguments)
        if keywords or (signature := self._signatures.get(key)) is None:
            signature = self._context.resolve_function_type(function, arguments, keywords)
            gives = getattr(signature, "return_type", None)
            if not keywords and isinstance(gives, types.Number | types.Boolean):
                self._signatures[key] = signature
        return signature


@intrinsic
def _zeros(typing: Any, shape: Any, dtype: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind, sizes = arrayobj._parse_empty_args(context, builder, signature, values)
        array = arrayobj._empty_nd_impl(context, builder, kind, sizes)
        cgutils.memset(builder, array.data, builder.mul(array.itemsize, array.nitems), 0)
        return array._getvalue()

    return types.Array(parse_dtype(dtype), parse_shape(shape), "C")(shape, dtype), emit


@register_pass(mutates_CFG=False, analysis_only=False)
class _QuickZeros(FunctionPass):
    """Writes `np.zeros(shape, dtype)` in place. Numba compiles three functions for each dtype."""

    _name = "wherenext_zeros"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        code = state.func_ir
        for block in code.blocks.values():
            for call in block.find_exprs("call"):
                called = len(call.args) == 2 and ir_utils.guard(ir_utils.find_callname, code, call)
                if called == ("zeros", np.__name__):
                    found = block.find_variable_assignment(call.func.name)
                    if found is not None:
                        found.value = ir.Global("zeros", _zeros, call.loc)
        code._definitions = ir_utils.build_definitions(code.blocks)
        return True
