"""Floor 3: the five spaces, and the public `project`."""
