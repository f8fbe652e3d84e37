"""skl2onnx, without the warning that scikit-learn 1.10 gives about one of its imports."""

import warnings

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", ".*enable_iterative_imputer")
    from skl2onnx import convert_sklearn, get_model_alias, update_registered_converter
    from skl2onnx.common.data_types import FloatTensorType, guess_data_type

__all__ = ["FloatTensorType", "convert_sklearn", "get_model_alias", "guess_data_type", "update_registered_converter"]
