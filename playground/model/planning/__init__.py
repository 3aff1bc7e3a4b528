"""From a document to a plan: order, shapes, parameters, costs, problems and their repairs."""
