from .audio import read_audio as read_audio
from .table import read_corpus as read_corpus
