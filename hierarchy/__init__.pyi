from .converter import CascadeClassifier as CascadeClassifier
