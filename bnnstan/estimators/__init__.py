"""The scikit-learn estimators: thin fronts over one fitting function."""
