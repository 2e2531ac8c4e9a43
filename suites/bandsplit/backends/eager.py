from ..step import NetworkStep

BACKEND = NetworkStep
