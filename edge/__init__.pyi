from .detector import Detector as Detector
from .events import Event as Event
from .model import Model as Model
from .model import load_model as load_model
