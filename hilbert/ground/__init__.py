"""Floor 0: errors, tables, columns, sums over row blocks and wide arithmetic."""
