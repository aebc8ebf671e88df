"""Sends notifications by Slack, email or webhook.

Start at `deliver` in `message.py`, which calls a sender with retries. `web.py` and `mail.py` make the senders.
"""
