from .run_folder import load_run as load_run
