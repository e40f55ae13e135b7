"""The widget, controls and base class that all explorers share."""
