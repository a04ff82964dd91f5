"""From syntax trees to checked rules with flat, ordered bodies. `pipeline` lists the stages."""
