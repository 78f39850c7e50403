"""Writes less of LLVM's code for the commonest statements.

Left alone, Numba copies a whole array, or a whole tuple of arrays, to read one number of it. LLVM
removes the copies again, but writing and removing them is much of the time that compiling takes.
"""

import functools
import operator
from collections import Counter
from typing import Any

from numba.core import cgutils, ir, lowering, typed_passes, types
from numba.core.compiler_machinery import register_pass
from numba.np import arrayobj

#: Numba turns these into multiplications when the exponent is a constant.
_POWERS = (operator.pow, operator.ipow)


class _Lower(lowering.Lower):
    """Takes short cuts for variables that are set once, for arithmetic and for items of arrays."""

    def init(self) -> None:
        super().init()
        blocks = self.func_ir.blocks
        targets = [
            (statement.target.name, label)
            for label, block in blocks.items()
            for statement in block.find_insts(ir.Assign)
        ]
        times = Counter(name for name, _ in targets)
        set_in = {name: label for name, label in targets if times[name] == 1}
        lifetime = self.func_ir.variable_lifetime
        dominators = lifetime.cfg.dominators()
        for label, names in lifetime.usedefs.usemap.items():
            for name in names & set_in.keys():
                if set_in[name] >= label or set_in[name] not in dominators[label]:
                    del set_in[name]
        self._set_once, self._values = set(set_in), dict[str, Any]()

    def _needs_slot(self, name: str) -> bool:
        """Tell whether a variable changes, or holds a reference that must be given up."""
        model = self.context.data_model_manager[self.typeof(name)]
        return name not in self._set_once or bool(
            self.context.enable_nrt and model.contains_nrt_meminfo()
        )

    def _alloca_var(self, name: str, kind: Any) -> None:
        if self._needs_slot(name):
            super()._alloca_var(name, kind)

    def storevar(self, value: Any, name: str, argidx: int | None = None) -> None:
        if self._needs_slot(name):
            super().storevar(value, name, argidx)
        if name in self._set_once:
            self._values[name] = value

    def loadvar(self, name: str) -> Any:
        return self._values[name] if name in self._values else super().loadvar(name)

    def delvar(self, name: str) -> None:
        if self._needs_slot(name):
            super().delvar(name)

    def lower_binop(self, result: Any, expression: Any, operation: Any) -> Any:
        signature = self.fndesc.calltypes[expression]
        if operation in _POWERS or not all(isinstance(k, types.Number) for k in signature.args):
            return super().lower_binop(result, expression, operation)
        operands = list(map(self._cast_var, (expression.lhs, expression.rhs), signature.args))
        typed = _typed(self.context.typing_context, operation, signature.args)
        value = self.context.get_function(*typed)(self.builder, operands)
        return self.context.cast(self.builder, value, signature.return_type, result)

    def lower_getitem(
        self, result: Any, expression: Any, array: Any, index: Any, signature: Any
    ) -> Any:
        if (pointer := self._item_pointer(array, index)) is None:
            return super().lower_getitem(result, expression, array, index, signature)
        kind = self.typeof(array.name)
        item = arrayobj.load_item(self.context, self.builder, kind, pointer)
        return self.context.cast(self.builder, item, kind.dtype, result)

    def lower_setitem(self, array: Any, index: Any, value: Any, signature: Any) -> None:
        if (pointer := self._item_pointer(array, index)) is None:
            super().lower_setitem(array, index, value, signature)
        else:
            kind = self.typeof(array.name)
            item = self._cast_var(value, kind.dtype)
            arrayobj.store_item(self.context, self.builder, kind, item, pointer)

    def _item_pointer(self, array: Any, index: Any) -> Any:
        """Return where one item of an array lies, or None for any other kind of subscript."""
        context, builder = self.context, self.builder
        kind, index_kind = self.typeof(array.name), self.typeof(index.name)
        is_tuple = isinstance(index_kind, types.BaseTuple)
        kinds = list(index_kind) if is_tuple else [index_kind]
        is_whole = all(isinstance(each, types.Integer) for each in kinds)
        if not (is_whole and isinstance(kind, types.Array) and kind.ndim == len(kinds)):
            return None
        model, fields = context.data_model_manager[kind], self.loadvar(array.name)
        shape, strides = (
            cgutils.unpack_tuple(builder, model.get(builder, fields, name))
            for name in ("shape", "strides")
        )
        given = self.loadvar(index.name)
        axes = zip(
            kinds, cgutils.unpack_tuple(builder, given) if is_tuple else [given], shape, strict=True
        )
        indices = [arrayobj.fix_integer_index(context, builder, *axis) for axis in axes]
        layout = (model.get(builder, fields, "data"), shape, strides, kind.layout)
        return cgutils.get_item_pointer2(
            context, builder, *layout, indices, boundscheck=context.enable_boundscheck
        )


@functools.cache
def _typed(typing: Any, operation: Any, kinds: Any) -> tuple[Any, Any]:
    function = typing.resolve_value_type(operation)
    return function, function.get_call_type(typing, kinds, {})


@register_pass(mutates_CFG=True, analysis_only=False)
class Lowering(typed_passes.NativeLowering):
    _name = "wherenext_lowering"
    lowering_class = _Lower
