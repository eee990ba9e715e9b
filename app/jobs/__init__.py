"""Requests that are stored, and computed by whichever node is free.

DBOS queues job ids, hands each to one node, and hands it out again if that node is lost. Our own
row says what became of the job, and takes an outcome from one attempt only.
"""
