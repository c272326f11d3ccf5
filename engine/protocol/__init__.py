"""What is asked and what is answered, and the words for it that all other folders share. Nothing here needs torch."""

from .attachments import MediaItem
from .compose import Asked
from .errors import Cancelled, Failure, InputError, LineError, ModelError, ModelUnavailable, attempt, unreadable
from .messages import Message, joined, message_of, plural, quote
from .questions import Question, as_entry, as_text, parse_question
from .request import Request, parse_request
from .result import Answer, PromptText, Result
from .views import WHOLE, Pages, Region, View
