"""The estimators of Yildiz et al. (2018) and of Abbati et al. (2019), as published."""
