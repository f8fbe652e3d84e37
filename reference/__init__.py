"""The CNNs of the thesis and of the crowd-sound paper."""
