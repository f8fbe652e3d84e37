from .comparison import compare as compare
from .evaluation import evaluate as evaluate
from .fitting import fit as fit
from .run import load_run as load_run
from .tuning import tune as tune
