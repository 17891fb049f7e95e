"""The widgets of lesson 08."""

from whygrad.lessons.graph_lifetime.widgets.clearing import WHERE_TO_CLEAR
from whygrad.lessons.graph_lifetime.widgets.overwriting import OVERWRITE_A_TENSOR
from whygrad.lessons.graph_lifetime.widgets.two_steps import LIFE_OF_A_GRAPH

WIDGETS = (LIFE_OF_A_GRAPH, OVERWRITE_A_TENSOR, WHERE_TO_CLEAR)
