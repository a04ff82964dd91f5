"""From syntax trees to checked rules with flat, safely ordered bodies. `pipeline` has the stages."""
