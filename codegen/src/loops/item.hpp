#pragma once

#include "program/editor.hpp"

namespace fetchop {

/// Binds the axes of the user's launch to the indices of one item.
void bind_axes(Rewriter& from, std::span<const IrValue> indices);

/// Emits the body of the user's launch for one item, between marks that let its faults name it.
/// With `is_work_item`, a `return` can stay one. Otherwise it leaves a block around the body.
void emit_item(Editor& editor, Rewriter& from, std::span<const IrValue> indices, bool is_work_item,
               const Rewriter::Rule& rule = {});

/// The bounds of the axes of one kind, as the kernel has computed them.
std::vector<IrValue> bounds_of(Editor& editor, Rewriter& from, Axis kind);

}  // namespace fetchop
