"""Floor 1: the normal equations and subspaces, in any inner product space."""
