from .estimator import FeatureExtractor as FeatureExtractor
from .frontend import frame_tracks as frame_tracks
