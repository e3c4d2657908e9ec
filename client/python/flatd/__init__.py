"""A client for flatd, which turns phase maps into Zernike coefficients, PV and RMS."""

from flatd.client import Client
from flatd.error import Error
from flatd.local import Buffer
from flatd.lots import Gauge, Statistics
from flatd.results import Calibration, Measurement
from flatd.tables import table
from flatd.verdicts import doubts, exit_status, outcome, passed, within_uncertainty

__version__ = "0.2.0"
__all__ = [
    "Buffer",
    "Calibration",
    "Client",
    "Error",
    "Gauge",
    "Measurement",
    "Statistics",
    "doubts",
    "exit_status",
    "outcome",
    "passed",
    "table",
    "within_uncertainty",
]
