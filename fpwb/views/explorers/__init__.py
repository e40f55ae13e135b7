"""The explorers and the app. `fpwb.views` exports them."""
