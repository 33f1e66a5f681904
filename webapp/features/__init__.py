"""Image features: what captioners and retrievers see of a picture. `store` and `readers` import no Django."""
