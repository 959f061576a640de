"""The cascade of vote tables, a linear SVM and trees: the thesis's future work (§7.2)."""
