"""Sends notifications by Slack, email or webhook.

`web.py` and `mail.py` turn a target and its settings into a sender. `deliver` in `message.py` calls it, with retries.
"""
