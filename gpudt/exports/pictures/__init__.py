"""Pictures of a tree: `cards` picks what to show, `layout` places it, and the rest render it."""
