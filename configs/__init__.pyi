from .task import Task as Task
from .task import VoxError as VoxError
from .task import load_task as load_task
