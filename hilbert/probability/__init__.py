"""Floor 2: laws, random variables and their expectations."""
