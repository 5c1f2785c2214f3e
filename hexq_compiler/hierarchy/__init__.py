"""From a model to a hierarchy: regions and exits, levels, their solved sub-MDPs, and whether they lose value."""
