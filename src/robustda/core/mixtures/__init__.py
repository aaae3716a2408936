"""Classes that are not one normal cloud: components, normal scores and splines."""
