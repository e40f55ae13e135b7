from .gallery import Gallery as Gallery
from .neighborhoods import encode_neighborhoods as encode_neighborhoods
from .neighborhoods import score_neighborhoods as score_neighborhoods
