from tests.core.conftest import small_water, small_water_file

__all__ = ["small_water", "small_water_file"]
