"""General learners: a linear SVM, k-means and boosted trees."""
