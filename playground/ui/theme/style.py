"""The style sheet and palette for Qt's widgets. A widget's `role` property picks a variant."""

from importlib.resources import files
from pathlib import Path
from string import Template

from PySide6.QtGui import QColor, QIcon, QPalette
from PySide6.QtWidgets import QApplication

from playground.ui.theme.schemes import Theme

_ICONS = Path(str(files("playground.assets") / "icons")).as_posix()

_STYLE_SHEET = Template("""
QLabel[role="muted"] { color: $muted; }
QLabel[role="caption"] { color: $muted; font-size: ${small}px; }
QLabel[role="small"] { font-size: ${small}px; }
QLabel[role="title"] { font-weight: 600; }
QLabel[role="heading"] { font-size: ${heading}px; font-weight: 600; }
QLabel[role="good"] { color: $good; }
QLabel[role="error"] { color: $error; }
QLabel[role="warning"] { color: $warning; }
QLabel[role="toast"] {
    background: $hover; border: 1px solid $wire; border-radius: ${radius}px; padding: 8px 12px;
}
QLabel[role="readout"] {
    background: $card; border: 1px solid $border; border-radius: 4px; padding: 2px;
    font-size: ${small}px;
}
QLabel[role="formula"] {
    background: $card; border-radius: ${radius}px; padding: 6px; font-size: ${compact}px;
}
QFrame[role="card"] { background: $card; border: 1px solid $border; border-radius: ${radius}px; }
QFrame[role="tour"] { background: $selection; }
QFrame[role="ring"] { border: 2px solid $accent; border-radius: ${radius}px; }
QFrame[role="rule"] { background: $border; }
QFrame[role="popup"] { background: $panel; border: 1px solid $wire; }
QMainWindow::separator { background: $border; width: 1px; height: 1px; }
QMainWindow::separator:hover { background: $accent; }
QToolBar { background: $panel; border: none; border-bottom: 1px solid $border; padding: 0; }
QScrollArea { border: none; }
QToolTip { color: $text; background: $card; border: 1px solid $wire; padding: 4px; }

QMenuBar { background: $panel; color: $muted; padding: 2px 4px 0; }
QMenuBar::item { padding: 4px 9px; border-radius: 4px; }
QMenuBar::item:selected, QMenu::item:selected { background: $hover; color: $text; }
QMenu { background: $card; border: 1px solid $border; padding: 4px; }
QMenu::item { padding: 5px 18px 5px 12px; border-radius: 4px; }
QMenu::item:disabled { color: $disabled; }
QMenu::separator { height: 1px; background: $border; margin: 4px 6px; }
QMenu::indicator { left: 6px; }
QStatusBar { border-top: 1px solid $border; }
QStatusBar::item { border: none; }

QPushButton, QToolButton {
    background: $card; border: 1px solid $border; border-radius: ${radius}px; padding: 6px 12px;
}
QToolButton { padding: 5px; }
QPushButton:hover, QToolButton:hover { background: $hover; }
QPushButton:pressed, QToolButton:pressed { background: $selection; }
QPushButton:focus, QPushButton:default { border-color: $accent; }
QPushButton:disabled, QToolButton:disabled { color: $disabled; }
QToolButton[role="primary"] {
    background: $accent; border-color: $accent; color: $on_accent; font-weight: 600;
    padding-left: 10px;
}
QToolButton[role="primary"]:hover { border-color: $text; }
QToolButton[role="quiet"] {
    background: none; border-color: transparent; color: $muted; padding: 0; font-size: ${small}px;
}
QToolButton[role="quiet"][checkable="true"] { border-color: $border; margin-left: 4px; }
QToolButton[role="quiet"]:hover { background: $hover; }
QToolButton[role="quiet"]:checked { background: $selection; color: $text; }
QToolButton::menu-indicator { width: 0; }
QToolButton:focus, QToolButton[role="quiet"]:focus { border-color: $accent; }
QToolButton[role="primary"]:focus { border-color: $text; }
QPushButton[role="small"] { padding: 4px 10px; font-size: ${compact}px; }
QPushButton[role="repair"] {
    background: $selection; border-color: $accent; padding: 4px 10px; font-size: ${compact}px;
}
QPushButton[role="repair"]:hover, QPushButton[role="repair"]:focus {
    background: $accent; color: $on_accent;
}
QPushButton[role="repair"]:disabled { background: $card; border-color: $border; }
QPushButton[role="link"] {
    background: none; border-color: transparent; color: $accent; padding: 1px 2px;
    font-size: ${compact}px;
}
QPushButton[role="link"]:disabled { color: $disabled; }
QPushButton[role="link"]:hover { color: $text; }
QPushButton[role="link"]:focus { border-color: $accent; }
QFileDialog QToolButton { background: $neutral; } /* Its arrows are black in any theme. */
QDialogButtonBox { dialogbuttonbox-buttons-have-icons: 0; }

QLineEdit, QComboBox, QPlainTextEdit {
    background: $field; border: 1px solid $border; border-radius: ${radius}px; padding: 5px 6px;
}
QLineEdit[role="heading"] {
    background: transparent; border-color: transparent; padding: 2px 0;
    font-size: ${heading}px; font-weight: 600;
}
QLineEdit[role="heading"]:hover { border-color: $border; }
QLineEdit:focus, QLineEdit[role="heading"]:focus, QComboBox:focus, QPlainTextEdit:focus {
    background: $field; border-color: $accent;
}
QLineEdit:disabled, QComboBox:disabled { background: $panel; color: $disabled; }
QComboBox { padding: 6px 0 6px 8px; combobox-popup: 0; }
QComboBox::drop-down { border: none; width: 20px; }
QComboBox::down-arrow { image: url("$icons/chevron.svg"); }
QComboBox QAbstractItemView { background: $card; border: 1px solid $border; outline: none; }
QComboBox[role="small"], QLineEdit[role="small"], QSpinBox {
    padding: 2px 0 2px 6px; font-size: ${compact}px;
}
QSpinBox { background: $field; border: 1px solid $border; border-radius: ${radius}px; }
QSpinBox:focus { border-color: $accent; }
QSpinBox::up-button, QSpinBox::down-button { border: none; width: 18px; }
QSpinBox::up-arrow { image: url("$icons/up.svg"); }
QSpinBox::down-arrow { image: url("$icons/chevron.svg"); }
QSlider::groove { height: 4px; background: $hover; border-radius: 2px; }
QSlider::handle { width: 12px; margin: -4px 0; background: $muted; border-radius: 6px; }
QSlider::handle:hover, QSlider::handle:focus { background: $accent; }
QCheckBox { font-size: ${compact}px; padding: 5px 0; }
QCheckBox::indicator, QTreeWidget::indicator {
    width: 16px; height: 16px; background: $field; border: 1px solid $wire; border-radius: 4px;
}
QCheckBox::indicator:checked, QTreeWidget::indicator:checked {
    background: $accent; border-color: $accent; image: url("$icons/check.svg");
}
QCheckBox:disabled { color: $disabled; }
QCheckBox::indicator:disabled { background: $panel; border-color: $border; }
QRadioButton::indicator {
    width: 14px; height: 14px; background: $field; border: 1px solid $wire; border-radius: 8px;
}
QRadioButton::indicator:checked { background: $accent; border-color: $accent; }
QRadioButton::indicator:focus, QCheckBox::indicator:focus { border-color: $text; }

QListWidget, QTreeWidget, QTableView { background: $panel; border: none; outline: none; }
QListWidget::item { padding-left: 4px; border-radius: 4px; }
QListWidget::item:hover:enabled { background: $hover; }
QListWidget::item:selected:enabled, QTreeWidget::item:selected, QTableView::item:selected {
    background: $selection; color: $text;
}
QTreeWidget::item { padding: 4px; }
QHeaderView { background: $panel; }
QHeaderView::section {
    background: $panel; color: $muted; border: none; padding: 3px; font-size: ${small}px;
}
QTextEdit { background: $canvas; border: none; }
QTextEdit[role="bare"] { background: $panel; }

QTabBar { outline: none; qproperty-drawBase: 0; }
QTabBar::tab {
    color: $muted; padding: 8px 0 6px; margin: 0 0 0 ${margin}px;
    border-bottom: 2px solid transparent;
}
QTabBar[role="small"] { font-size: ${compact}px; }
QTabBar[role="small"]::tab { padding: 3px 0; margin: 0 ${margin}px 0 0; }
QTabBar::tab:hover { color: $text; }
QTabBar::tab:selected:focus { border-color: $text; }
QTabBar::tab:selected { color: $text; border-color: $accent; }

QScrollBar { background: transparent; }
QScrollBar:vertical { width: 10px; }
QScrollBar:horizontal { height: 10px; }
QScrollBar::handle { background: $disabled; border-radius: 3px; margin: 2px; }
QScrollBar::handle:vertical { min-height: 24px; }
QScrollBar::handle:horizontal { min-width: 24px; }
QScrollBar::add-line, QScrollBar::sub-line { width: 0; height: 0; }
QScrollBar::add-page, QScrollBar::sub-page, QAbstractScrollArea::corner { background: none; }
""")


def icon(name: str, theme: Theme) -> QIcon:
    return QIcon(f"{_ICONS}/{theme.name}/{name}.svg")


def application_icon() -> QIcon:
    return QIcon(f"{_ICONS}/playground.svg")


def apply(application: QApplication, theme: Theme) -> None:
    # Native styles ignore parts of a palette; Fusion follows all of it on every system.
    application.setStyle("Fusion")
    application.setFont(theme.font(theme.body))
    apply_colours(application, theme)


def apply_colours(application: QApplication, theme: Theme) -> None:
    application.setPalette(_palette(theme))
    values = {
        name: getattr(theme, name) for name in _STYLE_SHEET.get_identifiers() if name != "icons"
    }
    application.setStyleSheet(_STYLE_SHEET.substitute(values, icons=f"{_ICONS}/{theme.name}"))


def _palette(theme: Theme) -> QPalette:
    role = QPalette.ColorRole
    palette = QPalette(QColor(theme.card), QColor(theme.panel))
    for colour_role, colour in {
        role.Base: theme.field,
        role.AlternateBase: theme.panel,
        role.PlaceholderText: theme.muted,
        role.Highlight: theme.selection,
        role.HighlightedText: theme.text,
        role.Accent: theme.accent,
        role.Link: theme.accent,
        role.ToolTipBase: theme.card,
        role.ToolTipText: theme.text,
    }.items():
        palette.setColor(colour_role, QColor(colour))
    for colour_role in (role.WindowText, role.Text, role.ButtonText):
        palette.setColor(colour_role, QColor(theme.text))
        palette.setColor(QPalette.ColorGroup.Disabled, colour_role, QColor(theme.disabled))
    return palette
