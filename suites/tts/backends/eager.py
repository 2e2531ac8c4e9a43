from ..step import Generation

BACKEND = Generation
