"""The numbers behind plots of a fitted model, bounded in size whatever the data and the model.

Their random numbers are their own, so asking for them changes no answer.
"""
