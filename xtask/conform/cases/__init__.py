"""One file for each family of operators. Each registers its generators with `case.operators`."""
