// The containers of Qt 5 or Qt 6.
#include <QHash>
#include <QMap>
#include <QStringList>
#include <QVector>
#include <cstdio>
#include <unistd.h>

struct Page {
	QString title;
	QVector<int> counts;
};

struct Folder {
	QString name;
	QHash<char, Folder> children;
};

QHash<char, Folder> g_folders;
QHash<QString, QByteArray> g_cache;
QMap<int, QString> g_map;
QStringList g_lines;
QList<Page> g_pages;
Page *g_front;
QStringList g_shared;

int main()
{
	for (int i = 0; i < 1000; i++) {
		g_cache[QString("key-%1").arg(i)] = QByteArray(300, 'x');
		g_map[i] = QString("a name for people %1").arg(i);
		g_lines << QString("line %1 of the log").arg(i);
		g_pages << Page{QString("page %1").arg(i), QVector<int>(30)};
	}
	g_folders['a'].children['b'].name = QString("inner %1").arg(1);
	g_lines.removeFirst();
	g_front = new Page{QString::fromUtf8("caf\xc3\xa9 menu"), {}};
	for (int i = 0; i < 500; i++) {
		QString *lost = new QString(QString("lost text number %1").arg(i));
		if (i < 100) // these share their text with the program, so it is not lost
			g_shared << *lost;
	}
	puts("ready");
	fflush(stdout);
	pause();
}
