"""The survey's Algorithm 1: a Kalman filter on boxes and on their events' flow, for `--motion`."""
