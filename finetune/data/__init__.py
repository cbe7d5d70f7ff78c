"""From a recipe to the rows that are trained on, with no need of torch."""
