"""The widgets of lesson 07."""

from whygrad.lessons.nan_gradients.widgets.flat_parts import STUCK_ON_THE_FLAT
from whygrad.lessons.nan_gradients.widgets.masked_branch import FOLLOW_THE_NAN
from whygrad.lessons.nan_gradients.widgets.vector_length import LENGTH_NEAR_ZERO

WIDGETS = (FOLLOW_THE_NAN, LENGTH_NEAR_ZERO, STUCK_ON_THE_FLAT)
