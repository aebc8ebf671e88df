"""Sends notifications by Slack, email or webhook.

Start at `deliver` in `message.py`, which calls a sender with retries. `channels.py` chooses the sender, from
`web.py` or `mail.py`.
"""
